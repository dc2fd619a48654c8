"""Datasets: reading, checking and preparing them, and cutting them into splits."""
