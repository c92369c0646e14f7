"""The library: trips, roads, attacks, evaluation, exposure and studies."""
