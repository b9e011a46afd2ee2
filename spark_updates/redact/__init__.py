"""Takes secrets and personal details out of text."""
