"""What each command shows, whatever the format."""
