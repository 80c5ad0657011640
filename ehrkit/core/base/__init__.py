"""What every layer needs: errors, files, durations, progress and SQL text."""
