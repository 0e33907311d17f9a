"""Tables and sample sheets, as tools and people write them."""
