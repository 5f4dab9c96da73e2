"""The DEM and the lists of stations and reaches -> the river network."""
