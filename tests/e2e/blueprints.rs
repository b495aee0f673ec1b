//! EKS clusters and Rafay blueprints.
