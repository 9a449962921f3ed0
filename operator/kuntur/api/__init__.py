"""The resources of kuntur.dev, and the notations that their fields use."""
