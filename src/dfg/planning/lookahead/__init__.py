"""Planning over beliefs on listed states, with bounds on the best possible play."""
