"""Plots, the HTML report and the explorer."""
