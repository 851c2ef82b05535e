"""Each kind of backend behind one interface, and a run arranged for one of them."""
