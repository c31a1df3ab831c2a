"""The `initialize` stage. One module a method, so that an edit to one leaves the others' parts valid."""
