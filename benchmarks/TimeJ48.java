import java.io.BufferedReader;
import java.io.FileReader;
import java.util.Arrays;
import weka.classifiers.Evaluation;
import weka.classifiers.trees.J48;
import weka.core.Instances;

/** Given an ARFF file and a number of training rows, prints J48's build time and accuracy. */
public class TimeJ48 {
    static final int WARM_UPS = 2, RUNS = 3;

    public static void main(String[] arguments) throws Exception {
        Instances all = new Instances(new BufferedReader(new FileReader(arguments[0])));
        all.setClassIndex(all.numAttributes() - 1);
        int n = Integer.parseInt(arguments[1]);
        Instances train = new Instances(all, 0, n);
        Instances test = new Instances(all, n, all.numInstances() - n);

        J48 tree = null;
        double[] seconds = new double[RUNS];
        for (int run = -WARM_UPS; run < RUNS; run++) {
            tree = new J48();
            long start = System.nanoTime();
            tree.buildClassifier(train);
            if (run >= 0) seconds[run] = (System.nanoTime() - start) / 1e9;
        }
        Arrays.sort(seconds);
        Evaluation evaluation = new Evaluation(train);
        evaluation.evaluateModel(tree, test);
        System.out.println(seconds[RUNS / 2] + " " + evaluation.pctCorrect() / 100);
    }
}
