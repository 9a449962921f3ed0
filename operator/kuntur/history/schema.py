"""The tables."""

from sqlalchemy import MetaData

metadata = MetaData()
