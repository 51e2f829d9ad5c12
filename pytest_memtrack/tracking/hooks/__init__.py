"""The patches that all running trackers share."""
