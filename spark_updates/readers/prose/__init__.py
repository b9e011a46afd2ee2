"""Reports in words: speeds, versions and deeds, bound by the structure of the text. `report` is the way in."""
