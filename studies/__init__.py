"""The two papers, reproduced through the public interface of ifonly alone."""
