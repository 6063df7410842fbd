"""The primitives of the message-passing planners."""
