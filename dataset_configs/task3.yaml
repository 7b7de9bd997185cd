# Task 3 of the PTUPCDR paper (Zhu et al., WSDM 2022): books to music, on Amazon's 2014 5-core reviews.
split_by: user
source_domain: Books
target_domain: CDs_and_Vinyl

train_batch_size: 512
meta_batch_size: 512
mapping_batch_size: 128

# The counts are the published ones, which the converted files are compared with.
downloads:
  Books:
    url: http://snap.stanford.edu/data/amazon/productGraph/categoryFiles/reviews_Books_5.json.gz
    users: 603668
    items: 367982
    ratings: 8898041
  CDs_and_Vinyl:
    url: http://snap.stanford.edu/data/amazon/productGraph/categoryFiles/reviews_CDs_and_Vinyl_5.json.gz
    users: 75258
    items: 64443
    ratings: 1097592
