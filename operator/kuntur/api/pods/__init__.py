"""What Kuntur reads in a pod or its template, and what it adds to them."""
