"""Expected free energy, and filtering while learning, on circuits."""
