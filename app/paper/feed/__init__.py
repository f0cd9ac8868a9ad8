"""What comes in: bars, contract bars and texts, each written to the journal as first seen."""
