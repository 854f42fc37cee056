"""Share a budget between releases, and read noisy histograms. It sees releases only."""
