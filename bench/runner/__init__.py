"""Gives each library a process and its turns, and collects the times."""
