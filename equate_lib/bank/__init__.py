"""Next year's bank, and the parameters in other programs' layouts."""
