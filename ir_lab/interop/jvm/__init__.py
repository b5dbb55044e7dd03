"""What the child process runs: Lucene and Anserini, called through pyjnius.

It uses one thread, since pyjnius keeps a method's object in the method, which its class shares.
"""
