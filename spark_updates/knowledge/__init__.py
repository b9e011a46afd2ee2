"""Facts kept as TOML, which a user can add to with a file of the same name in the config folder."""
