"""What the command line and the app both do: read the files, run the analysis, and say how they were read."""
