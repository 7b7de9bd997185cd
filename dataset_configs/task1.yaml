# Task 1 of the PTUPCDR paper (Zhu et al., WSDM 2022): films to music, on Amazon's 2014 5-core reviews.
split_by: user
source_domain: Movies_and_TV
target_domain: CDs_and_Vinyl

train_batch_size: 256
meta_batch_size: 128
mapping_batch_size: 64

# The counts are the published ones, which the converted files are compared with.
downloads:
  Movies_and_TV:
    url: http://snap.stanford.edu/data/amazon/productGraph/categoryFiles/reviews_Movies_and_TV_5.json.gz
    users: 123960
    items: 50052
    ratings: 1697533
  CDs_and_Vinyl:
    url: http://snap.stanford.edu/data/amazon/productGraph/categoryFiles/reviews_CDs_and_Vinyl_5.json.gz
    users: 75258
    items: 64443
    ratings: 1097592
