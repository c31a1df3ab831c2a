"""`task: module:function` and `task: module:Class`: a sweep of the user's own code."""
