import io.anserini.analysis.*;
import java.io.*;
import java.util.*;
import java.util.concurrent.*;
import org.apache.lucene.analysis.Analyzer;
import org.apache.lucene.analysis.CharArraySet;
import org.apache.lucene.analysis.core.WhitespaceAnalyzer;

/** Answers the requests on standard input, one at a time, and ends when that is closed. */
final class Worker {
  private Reading reading;
  private Writing writing;

  public static void main(String[] arguments) throws Exception {
    var in = new DataInputStream(new BufferedInputStream(new FileInputStream(FileDescriptor.in)));
    var pipe = new FileOutputStream(FileDescriptor.out);
    var out = new DataOutputStream(new BufferedOutputStream(pipe));
    System.setOut(System.err);
    var worker = new Worker();
    var answering = Executors.newSingleThreadExecutor();
    // This thread only listens, so that it sees the parent die even in the middle of a request.
    try {
      while (true) {
        var request = Message.read(in);
        answering.submit(() -> worker.reply(request, out));
      }
    } catch (Throwable end) {
      end.printStackTrace();
      Runtime.getRuntime().halt(0);
    }
  }

  private Void reply(Message request, DataOutputStream out) throws IOException {
    Message answer;
    try {
      answer = answer(request);
    } catch (Throwable error) {
      while (error.getCause() != null) error = error.getCause();
      answer = new Message().with("error", error.getClass().getSimpleName());
      answer.with("cause", String.valueOf(error.getMessage()));
    }
    answer.write(out);
    return null;
  }

  private Message answer(Message request) throws Exception {
    if (request.has("index") && !(reading != null && reading.serves(request))) {
      if (reading != null) reading.reader.close();
      reading = null;
      reading = new Reading(request);
    }
    return switch (request.text("verb")) {
      case "analyze" -> analyze(request);
      case "create" -> {
        writing = new Writing(request);
        yield new Message();
      }
      case "add" -> writing.add(request);
      case "commit" -> writing.commit();
      case "describe" -> reading.describe();
      case "verify" -> reading.verify();
      case "statistics" -> reading.statistics(request);
      case "widespread" -> reading.widespread(request);
      case "frequencies" -> reading.frequencies(request);
      case "documents" -> reading.documents(request);
      case "postings" -> reading.postings(request);
      case "search" -> new Searching(reading.reader, request).run();
      default -> throw new IllegalArgumentException(request.text("verb"));
    };
  }

  static Analyzer analyzer(Message request) {
    if (request.has("analyzed")) return new WhitespaceAnalyzer();
    var language = request.text("language");
    if (!language.equals("en")) return AnalyzerMap.getLanguageSpecificAnalyzer(language);
    var stopwords = new CharArraySet(request.strings("stopwords"), false);
    return request.text("stemmer").equals("none")
        ? DefaultEnglishAnalyzer.newNonStemmingInstance(stopwords)
        : DefaultEnglishAnalyzer.newStemmingInstance(request.text("stemmer"), stopwords);
  }

  private static Message analyze(Message request) {
    try (var analyzer = analyzer(request)) {
      var texts = request.strings("texts").stream();
      var terms = texts.map(text -> AnalyzerUtils.analyze(analyzer, text)).toList();
      return new Message()
          .with("terms", terms.stream().flatMap(List::stream).toList())
          .with("terms.counts", terms.stream().mapToInt(List::size).toArray());
    }
  }
}
