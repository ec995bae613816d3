"""Codecs and file access below `Picture`: images, color spaces, tables, text encodings and Hub downloads."""
