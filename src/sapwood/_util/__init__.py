"""What every layer needs: array types, threads, progress bars and safe writes."""
