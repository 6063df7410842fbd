"""Look-ahead on marginals: what an action leads to, what that is worth, and episodes."""
