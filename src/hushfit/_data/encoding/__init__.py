"""From raw cells to rows of small integers, by a public layout."""
