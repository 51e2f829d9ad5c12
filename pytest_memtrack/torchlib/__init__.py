"""What the tracker and the simulation both need from torch, its private names included."""
