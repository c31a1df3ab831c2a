"""What is said and drawn about a classification cube."""
