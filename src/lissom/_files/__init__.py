"""Saving and loading: the schema encodes objects as states, which an archive stores."""
