"""The robust multi-array average."""
