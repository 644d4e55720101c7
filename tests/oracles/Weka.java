import java.io.FileReader;
import java.util.Arrays;
import weka.classifiers.trees.Id3;
import weka.classifiers.trees.J48;
import weka.core.Instances;

/** For each ARFF file named, prints a line of JSON with what J48 and Id3 make of it. */
public class Weka {
    public static void main(String[] paths) throws Exception {
        for (String path : paths) {
            Instances table = new Instances(new FileReader(path));
            table.setClassIndex(table.numAttributes() - 1);
            System.out.printf(
                "{\"j48\": {\"default\": %s, \"no_raising\": %s, \"unpruned\": %s}, \"id3\": %s}%n",
                j48(table), j48(table, "-S"), j48(table, "-U"), id3(table));
        }
    }

    static String j48(Instances table, String... options) throws Exception {
        J48 tree = new J48();
        tree.setOptions(options);
        tree.buildClassifier(table);
        double[][] proba = new double[table.numInstances()][];
        for (int i = 0; i < proba.length; i++) {
            proba[i] = tree.distributionForInstance(table.instance(i));
        }
        return "{\"leaves\": " + tree.measureNumLeaves()
            + ", \"proba\": " + Arrays.deepToString(proba) + "}";
    }

    /** The printed tree, or null for a table with numbers or missing values. */
    static String id3(Instances table) throws Exception {
        Id3 tree = new Id3();
        if (!tree.getCapabilities().test(table)) {
            return "null";
        }
        tree.buildClassifier(table);
        return "\"" + tree.toString().replace("\n", "\\n") + "\"";
    }
}
