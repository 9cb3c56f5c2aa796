"""What every layer shares: images, neighbourhoods, input checks, results and errors."""
