"""Campaigns on the gates of hwres's own design, or of a changed copy of it."""
