"""Separated text."""
