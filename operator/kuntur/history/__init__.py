"""The SQL record of finished attempts and jobs."""
