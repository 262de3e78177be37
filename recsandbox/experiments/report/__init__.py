"""What a study found, and how it is shown: as one HTML file, as figures, and in the terminal."""
