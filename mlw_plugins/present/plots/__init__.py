"""Figures. matplotlib is imported only when one is made."""
