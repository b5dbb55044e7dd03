import static org.apache.lucene.search.DocIdSetIterator.NO_MORE_DOCS;

import java.io.IOException;
import java.nio.file.Path;
import java.util.*;
import java.util.stream.*;
import org.apache.lucene.index.*;
import org.apache.lucene.store.FSDirectory;
import org.apache.lucene.util.*;

/** One commit of an index. Documents go by their number among those that are not deleted. */
final class Reading {
  static final String ID = "id", CONTENTS = "contents", RAW = "raw";

  final DirectoryReader reader;
  private final String key;
  private final int[] live, numbers; // from our numbers to Lucene's and back, if they differ

  Reading(Message request) throws IOException {
    key = keyOf(request);
    var folder = FSDirectory.open(Path.of(request.text("index")));
    var commit = SegmentInfos.readCommit(folder, request.text("commit"));
    reader = StandardDirectoryReader.open(folder, commit, List.of(), null);
    var kept = MultiBits.getLiveDocs(reader);
    live = kept == null ? null : IntStream.range(0, reader.maxDoc()).filter(kept::get).toArray();
    numbers = kept == null ? null : new int[reader.maxDoc()];
    if (kept != null) {
      Arrays.fill(numbers, -1);
      for (int number = 0; number < live.length; number++) numbers[live[number]] = number;
    }
  }

  boolean serves(Message request) {
    return key.equals(keyOf(request));
  }

  private static String keyOf(Message request) {
    return request.text("index") + request.text("identity");
  }

  Message describe() throws IOException {
    var fields = FieldInfos.getMergedFieldInfos(reader);
    FieldInfo contents = fields.fieldInfo(CONTENTS), id = fields.fieldInfo(ID);
    var options = contents == null ? IndexOptions.NONE : contents.getIndexOptions();
    long lengths = 0;
    for (var leaf : reader.leaves()) {
      var norms = leaf.reader().getNormValues(CONTENTS);
      while (norms != null && norms.nextDoc() != NO_MORE_DOCS) {
        lengths += SmallFloat.byte4ToInt((byte) norms.longValue());
      }
    }
    var indexed = StreamSupport.stream(fields.spliterator(), false)
        .filter(field -> field.getIndexOptions() != IndexOptions.NONE).map(field -> field.name);
    return new Message()
        .with("n_docs", reader.numDocs())
        .with("n_with_terms", reader.getDocCount(CONTENTS))
        .with("n_tokens", reader.getSumTotalTermFreq(CONTENTS))
        .with("n_postings", reader.getSumDocFreq(CONTENTS))
        .with("n_segments", reader.leaves().size())
        .with("stored_lengths", lengths)
        .with("fields", indexed.toList())
        .with("has_counts", options.compareTo(IndexOptions.DOCS_AND_FREQS) >= 0 ? 1 : 0)
        .with("has_vectors", contents != null && contents.hasVectors() ? 1 : 0)
        .with("sorts_ids", id != null && id.getDocValuesType() != DocValuesType.NONE ? 1 : 0);
  }

  Message verify() throws IOException {
    for (var leaf : reader.leaves()) leaf.reader().checkIntegrity();
    return new Message();
  }

  Message statistics(Message request) throws IOException {
    return statistics(request.strings("terms"));
  }

  private Message statistics(List<String> terms) throws IOException {
    long[] df = new long[terms.size()], cf = new long[terms.size()];
    for (int i = 0; i < df.length; i++) {
      df[i] = reader.docFreq(new Term(CONTENTS, terms.get(i)));
      cf[i] = reader.totalTermFreq(new Term(CONTENTS, terms.get(i)));
    }
    return new Message().with("terms", terms).with("df", df).with("cf", cf);
  }

  /** The `limit` terms that most documents hold, in no order, and the number of all terms. */
  Message widespread(Message request) throws IOException {
    record Entry(int df, long place, String term) {}
    var best = new java.util.PriorityQueue<>(
        Comparator.comparingInt(Entry::df).thenComparingLong(entry -> -entry.place()));
    int limit = request.count("limit");
    long seen = 0;
    for (var terms = terms(); terms.next() != null; seen++) {
      if (best.size() == limit && terms.docFreq() <= best.peek().df()) continue;
      best.add(new Entry(terms.docFreq(), seen, terms.term().utf8ToString()));
      if (best.size() > limit) best.poll();
    }
    return statistics(best.stream().map(Entry::term).toList()).with("n_terms", seen);
  }

  /** For each of `docs`: its length as stored, and the tf of each term in its group. */
  Message frequencies(Message request) throws IOException {
    var groups = request.groups("terms");
    var docs = request.ints("docs");
    IntStream.Builder tfs = IntStream.builder(), lengths = IntStream.builder();
    for (int i = 0; i < docs.length; i++) {
      var leaf = reader.leaves().get(ReaderUtil.subIndex(luceneDoc(docs[i]), reader.leaves()));
      int doc = luceneDoc(docs[i]) - leaf.docBase;
      for (var term : groups.get(i)) {
        var list = leaf.reader().postings(new Term(CONTENTS, term), PostingsEnum.FREQS);
        tfs.add(list != null && list.advance(doc) == doc ? list.freq() : 0);
      }
      var norms = leaf.reader().getNormValues(CONTENTS);
      boolean isStored = norms != null && norms.advanceExact(doc);
      lengths.add(isStored ? SmallFloat.byte4ToInt((byte) norms.longValue()) : 0);
    }
    return new Message()
        .with("tfs", tfs.build().toArray())
        .with("lengths", lengths.build().toArray());
  }

  /** Every `step`th document from `start` on, until `size` characters are read. */
  Message documents(Message request) throws IOException {
    List<String> ids = new ArrayList<>(), contents = new ArrayList<>(), raw = new ArrayList<>();
    int step = request.count("step");
    long size = request.count("size");
    LeafReaderContext leaf = null;
    StoredFields stored = null;
    for (long at = request.count("start"); at < reader.numDocs() && size > 0; at += step) {
      int doc = luceneDoc((int) at);
      if (leaf == null || doc >= leaf.docBase + leaf.reader().maxDoc()) {
        leaf = reader.leaves().get(ReaderUtil.subIndex(doc, reader.leaves()));
        // The reader for merging unpacks a block once, not once for each of its documents.
        var fields = ((CodecReader) leaf.reader()).getFieldsReader();
        stored = step == 1 ? fields.getMergeInstance() : fields;
      }
      var document = stored.document(doc - leaf.docBase);
      var text = document.get(CONTENTS);
      ids.add(Objects.toString(document.get(ID), ""));
      contents.add(Objects.toString(text, ""));
      raw.add(text == null ? Objects.toString(document.get(RAW), "") : "");
      size -= 16 + ids.getLast().length() + contents.getLast().length() + raw.getLast().length();
    }
    return new Message().with("ids", ids).with("contents", contents).with("raw", raw);
  }

  /** The lists of the terms from `start` on, until they hold `size` postings. */
  Message postings(Message request) throws IOException {
    var terms = terms();
    var spelled = new ArrayList<String>();
    var dfs = IntStream.builder();
    int size = request.count("size"), filled = 0;
    int[] pairs = new int[0];
    PostingsEnum list = null;
    boolean more = terms.seekCeil(new BytesRef(request.bytes("start"))) != TermsEnum.SeekStatus.END;
    for (; more && filled < 2 * size; more = terms.next() != null) {
      int first = filled;
      pairs = ArrayUtil.grow(pairs, Math.addExact(filled, Math.multiplyExact(2, terms.docFreq())));
      list = terms.postings(list, PostingsEnum.FREQS);
      for (int doc; (doc = list.nextDoc()) != NO_MORE_DOCS; ) {
        if (numbers != null && numbers[doc] < 0) continue;
        pairs[filled++] = numbers == null ? doc : numbers[doc];
        pairs[filled++] = list.freq();
      }
      if (filled == first) continue;
      spelled.add(terms.term().utf8ToString());
      dfs.add((filled - first) / 2);
    }
    var answer = new Message().with("terms", spelled).with("df", dfs.build().toArray());
    if (more) answer.with("next", BytesRef.deepCopyOf(terms.term()).bytes);
    return answer.with("pairs", Arrays.copyOf(pairs, filled));
  }

  private TermsEnum terms() throws IOException {
    var terms = MultiTerms.getTerms(reader, CONTENTS);
    return terms == null ? TermsEnum.EMPTY : terms.iterator();
  }

  private int luceneDoc(int number) {
    return live == null ? number : live[number];
  }
}
