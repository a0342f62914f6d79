"""Stands a file's mesh upright, in metres, on the floor of one of its storeys."""
