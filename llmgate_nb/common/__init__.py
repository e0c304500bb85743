"""What every layer needs: errors, files, JSON and strict YAML."""
