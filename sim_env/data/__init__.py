"""Datasets of labelled panoramas: generating, reading and exporting them."""
