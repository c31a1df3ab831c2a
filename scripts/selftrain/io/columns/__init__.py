"""What a table's columns are, and how their cells become values.

An exported model carries the source of these modules. So they import only NumPy, pandas and each other, by
name, and their patterns must suit both `re` and Arrow's RE2, as pandas uses either.
"""
