"""The beam search over tables of one-column moves, which trees and networks share."""
