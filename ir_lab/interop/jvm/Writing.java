import io.anserini.collection.SourceDocument;
import io.anserini.index.IndexCollection;
import io.anserini.index.generator.*;
import java.io.IOException;
import java.nio.file.Path;
import java.util.*;
import java.util.concurrent.*;
import org.apache.lucene.index.*;
import org.apache.lucene.store.*;
import org.apache.lucene.util.Version;

/** Builds the index that Anserini's -storeDocvectors -storeContents would, from batches. */
final class Writing {
  private record Source(String id, String contents) implements SourceDocument {
    public String raw() {
      return contents;
    }

    public boolean indexable() {
      return true;
    }
  }

  private final DefaultLuceneDocumentGenerator<Source> generator;
  private final IndexWriter writer;
  private final int threads;
  private final CompletionService<Void> pool;
  private int pending;

  Writing(Message request) throws IOException {
    var options = new IndexCollection.Args();
    options.storeDocvectors = options.storeContents = true;
    options.storePositions = request.has("positions");
    generator = new DefaultLuceneDocumentGenerator<>(options);
    threads = request.count("threads");
    pool = new ExecutorCompletionService<>(Executors.newFixedThreadPool(threads));

    // An empty commit makes Lucene number its files from where we say.
    var folder = FSDirectory.open(Path.of(request.text("folder")), NoLockFactory.INSTANCE);
    var start = new SegmentInfos(Version.LATEST.major);
    start.counter = Long.parseLong(request.text("first_name"), Character.MAX_RADIX);
    start.setNextWriteGeneration(start.counter);
    start.commit(folder);
    var settings = new IndexWriterConfig(Worker.analyzer(request)).setUseCompoundFile(false);
    writer = new IndexWriter(folder, settings.setRAMBufferSizeMB(request.real("buffer_mb")));
  }

  /** Returns as soon as there is room for another batch, so that reading overlaps indexing. */
  Message add(Message batch) throws Exception {
    pool.submit(() -> index(batch.strings("ids"), batch.strings("texts")));
    pending++;
    waitUntilLeft(threads);
    return new Message();
  }

  Message commit() throws Exception {
    waitUntilLeft(0);
    writer.close();
    var commit = SegmentInfos.readLatestCommit(writer.getDirectory());
    return new Message()
        .with("commit", commit.getSegmentsFileName())
        .with("files", List.copyOf(commit.files(true)));
  }

  private Void index(List<String> ids, List<String> texts) throws Exception {
    for (int i = 0; i < ids.size(); i++) {
      writer.addDocument(generator.createDocument(new Source(ids.get(i), texts.get(i))));
    }
    return null;
  }

  private void waitUntilLeft(int batches) throws Exception {
    for (; pending > batches; pending--) pool.take().get();
  }
}
