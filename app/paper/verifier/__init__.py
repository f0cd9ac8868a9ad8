"""`paper verify`: does the journal, played again, give the results that were published?"""
