"""The built-in search spaces, presets and recipes, as YAML."""
