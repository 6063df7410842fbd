"""A model as circuits, for expected free energy and learning."""
