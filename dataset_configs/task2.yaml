# Task 2 of the PTUPCDR paper (Zhu et al., WSDM 2022): books to films, on Amazon's 2014 5-core reviews.
split_by: user
source_domain: Books
target_domain: Movies_and_TV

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
  Movies_and_TV:
    url: http://snap.stanford.edu/data/amazon/productGraph/categoryFiles/reviews_Movies_and_TV_5.json.gz
    users: 123960
    items: 50052
    ratings: 1697533
