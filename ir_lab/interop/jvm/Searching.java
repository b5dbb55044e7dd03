import io.anserini.analysis.AnalyzerUtils;
import io.anserini.rerank.RerankerContext;
import io.anserini.rerank.lib.*;
import io.anserini.search.ScoredDocs;
import io.anserini.search.SearchCollection;
import java.io.IOException;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.apache.lucene.analysis.Analyzer;
import org.apache.lucene.document.Document;
import org.apache.lucene.index.*;
import org.apache.lucene.search.*;
import org.apache.lucene.search.similarities.*;
import org.apache.lucene.util.BytesRef;

/** Ranks a batch of topics as Anserini does, but takes ids from doc values, which is quicker. */
final class Searching {
  private record Ranking(List<String> ids, float[] scores) {}

  private final Message request;
  private final IndexSearcher searcher;
  private final Analyzer analyzer;
  private final Sort order;
  private final SearchCollection.Args options = new SearchCollection.Args();
  private final AtomicInteger expanded = new AtomicInteger();

  Searching(IndexReader reader, Message request) {
    this.request = request;
    IndexSearcher.setMaxClauseCount(Integer.MAX_VALUE); // the default refuses 1,025 terms
    searcher = new IndexSearcher(reader);
    searcher.setQueryCache(null);
    searcher.setSimilarity(request.has("mu")
        ? new LMDirichletSimilarity(request.real("mu"))
        : new BM25Similarity(request.real("k1"), request.real("b")));
    analyzer = Worker.analyzer(request);
    // Indexes of Lucene 8 hold their ids in the sorted kind of doc values.
    var kind = FieldInfos.getMergedFieldInfos(reader).fieldInfo(Reading.ID).getDocValuesType();
    var byId = kind == DocValuesType.BINARY ? SortField.Type.STRING_VAL : SortField.Type.STRING;
    order = new Sort(SortField.FIELD_SCORE, new SortField(Reading.ID, byId));
    options.hits = 1;
  }

  Message run() throws Exception {
    var texts = request.strings("texts");
    List<List<String>> terms = request.groups("terms"), weights = request.groups("weights");
    var seen = request.groups("seen");
    var tasks = IntStream.range(0, texts.size()).<Callable<Ranking>>mapToObj(
        i -> () -> rank(texts.get(i), terms.get(i), weights.get(i), seen.get(i)));
    var ids = new ArrayList<String>();
    IntStream.Builder depths = IntStream.builder(), scores = IntStream.builder();
    try (analyzer; var pool = Executors.newFixedThreadPool(request.count("threads"))) {
      for (var task : pool.invokeAll(tasks.toList())) {
        ids.addAll(task.get().ids());
        depths.add(task.get().ids().size());
        for (float score : task.get().scores()) scores.add(Float.floatToIntBits(score));
      }
    }
    return new Message()
        .with("ids", ids)
        .with("depths", depths.build().toArray())
        .with("scores", scores.build().toArray())
        .with("expanded", expanded);
  }

  /** The query is the terms of `text`, and further `terms` with their `weights`. */
  private Ranking rank(String text, List<String> terms, List<String> weights, List<String> seen)
      throws IOException {
    var tokens = AnalyzerUtils.analyze(analyzer, text);
    Map<String, Float> query = new HashMap<>();
    tokens.forEach(token -> query.merge(token, 1f, Float::sum));
    for (int i = 0; i < terms.size(); i++) {
      query.merge(terms.get(i), Float.parseFloat(weights.get(i)), Float::sum);
    }
    var asked = request.has("docs") ? rm3(query, tokens, seen) : query;
    var hits = top(asked, seen, request.count("k"));
    var ids = Arrays.stream(hits).map(hit -> (BytesRef) ((FieldDoc) hit).fields[1]);
    var adjusted = new ScoreTiesAdjusterReranker<String>().rerank(scored(hits), context(tokens));
    return new Ranking(ids.map(BytesRef::utf8ToString).toList(), adjusted.scores);
  }

  private Map<String, Float> rm3(Map<String, Float> query, List<String> tokens, List<String> seen)
      throws IOException {
    int docs = request.count("docs"), terms = request.count("feedback_terms");
    var context = context(tokens);
    new Rm3Reranker<String>(analyzer, null, Reading.CONTENTS, terms, docs, request.real("original"),
        false, request.has("ascii_only")).rerank(scored(top(query, seen, docs)), context);
    if (!query.keySet().containsAll(context.feedbackTerms.keySet())) expanded.incrementAndGet();
    return context.feedbackTerms;
  }

  private ScoreDoc[] top(Map<String, Float> weights, List<String> seen, int k) throws IOException {
    var query = new BooleanQuery.Builder();
    weights.forEach((term, weight) -> query.add(
        new BoostQuery(new TermQuery(new Term(Reading.CONTENTS, term)), weight),
        BooleanClause.Occur.SHOULD));
    seen.forEach(id -> query.add(
        new TermQuery(new Term(Reading.ID, id)), BooleanClause.Occur.MUST_NOT));
    var hits = searcher.search(query.build(), k, order).scoreDocs;
    for (var hit : hits) hit.score = (Float) ((FieldDoc) hit).fields[0];
    return hits;
  }

  private RerankerContext<String> context(List<String> tokens) throws IOException {
    var nothing = new MatchNoDocsQuery(); // stops RM3's own search, which loads stored text
    return new RerankerContext<>(searcher, "", nothing, null, "", tokens, nothing, options);
  }

  private static ScoredDocs scored(ScoreDoc[] hits) {
    var docs = new ScoredDocs();
    docs.lucene_documents = new Document[hits.length];
    docs.lucene_docids = Arrays.stream(hits).mapToInt(hit -> hit.doc).toArray();
    docs.scores = new float[hits.length];
    for (int i = 0; i < hits.length; i++) docs.scores[i] = hits[i].score;
    return docs;
  }
}
