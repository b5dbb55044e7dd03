// Makes the indexes and the runs of a Pyserini user, with the classes that Pyserini calls.

import io.anserini.index.IndexCollection;
import io.anserini.search.SimpleSearcher;
import java.io.PrintWriter;
import java.nio.file.*;
import org.apache.lucene.index.*;
import org.apache.lucene.store.FSDirectory;

class Anserini {
  public static void main(String[] builds) throws Exception {
    for (var build : builds) IndexCollection.main(build.split(" "));

    try (var writer = new IndexWriter(FSDirectory.open(Path.of("deleted")), keeping())) {
      writer.deleteDocuments(new Term("id", "d1"));
    }

    try (var searcher = new SimpleSearcher("vectors")) {
      searcher.set_qld(300);
      write(searcher, "qld.trec");
      searcher.set_bm25(1.2f, 0.75f);
      write(searcher, "bm25.trec");
      searcher.set_rm3(15, 5, 0.3f);
      write(searcher, "rm3.trec");
    }
  }

  static IndexWriterConfig keeping() {
    return new IndexWriterConfig().setMergePolicy(NoMergePolicy.INSTANCE);
  }

  static void write(SimpleSearcher searcher, String run) throws Exception {
    try (var out = new PrintWriter(run)) {
      for (var line : Files.readAllLines(Path.of("topics.tsv"))) {
        var topic = line.split("\t");
        for (var hit : searcher.search(topic[1], 100)) {
          out.println(topic[0] + " Q0 " + hit.docid + " 0 " + hit.score + " anserini");
        }
      }
    }
  }
}
